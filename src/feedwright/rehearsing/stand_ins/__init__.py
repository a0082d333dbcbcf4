"""The code that runs inside a rehearsed script. It starts for every link, so it imports only the standard library."""
