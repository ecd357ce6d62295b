"""Reading a log: its lines, and what each format may say in them."""
