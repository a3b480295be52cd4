"""What is done in a store, written once for every database and driver.

A procedure is a generator that yields queries and is sent their rows. It does no I/O itself, so the same code
runs on asyncpg, on the SQLite thread and on a connection that the user holds.
"""
