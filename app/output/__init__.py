"""What a job has to show: its result, the output folder and the terminal."""
