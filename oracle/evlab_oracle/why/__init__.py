"""Why requests were not good: the chain of causes. docs/spec/causes.md has the method."""
