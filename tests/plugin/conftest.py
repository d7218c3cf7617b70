# It is a user's suite, which test_plugin.py runs with pytest of its own.
collect_ignore = ["suite"]
