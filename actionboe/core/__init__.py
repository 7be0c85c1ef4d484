"""What every other folder uses: errors, threads, files, stages, folds and drawing helpers."""
