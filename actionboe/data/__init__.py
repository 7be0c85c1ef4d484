"""What is known about clips: tables, datasets, groups, benchmarks and scored recordings."""
