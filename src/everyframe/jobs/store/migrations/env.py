"""Alembic runs this, on the connection that `opening` has locked."""

from alembic import context

from everyframe.jobs.store.opening import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
