#!/bin/sh
#SBATCH --time=4:00:00 --mem=2G --output=/dev/null
python3 -c 'print(sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, 400_000)))'
