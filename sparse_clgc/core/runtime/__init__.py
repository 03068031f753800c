"""What every layer needs from the machine: compilation, threads, memory and messages."""
