"""A module for each policy. docs/development/adding-a-policy.md says what one brings."""
