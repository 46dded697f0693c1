"""The database: its connection, tables and queries."""
