"""The databases that keep jobs, and all the SQL."""
