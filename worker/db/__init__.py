"""The database connection, and the queries and logs that every layer shares."""
