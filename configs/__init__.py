"""The packaged configs; inherit from them with ``_base_ = 'darkped::subt/...'``."""
