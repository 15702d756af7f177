"""Reading a table, giving its columns their roles, and splitting its rows."""
