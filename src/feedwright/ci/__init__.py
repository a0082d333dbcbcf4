"""What a CI service needs: the jobs that a change affects, and one command for each job."""
