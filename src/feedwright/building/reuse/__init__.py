"""What lets a run skip work that an earlier run finished."""
