"""What every command promises. A command joins with one small file in `cases`, named after it."""
