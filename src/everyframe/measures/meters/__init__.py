"""The pixel and sample work behind each measure. Meters are fed frames and never open files."""
