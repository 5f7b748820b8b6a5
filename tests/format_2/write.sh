#!/bin/sh
# How these runs were written. Later versions must open them as they are: do not run it again.
set -e
cd "$(dirname "$0")"
edges=simulate/edges.parquet
dynsbm simulate --nodes 40 --K 2 --snapshots 24 --degree 8 --survival 0.5 --weight 2 --names \
  --start 2024-01-01 -o simulate
dynsbm init $edges --K 2 -o init
dynsbm fit-dpl $edges --posteriors --end 2024-05-20 -o fit-dpl
dynsbm fit-dpl $edges --end 2024-06-03 --resume fit-dpl
dynsbm changes fit-dpl --since 4w --alert
dynsbm fit-dpl $edges --K 2 --weight weight --end 2024-06-03 -o weighted
dynsbm relabel fit-dpl -o relabel
dynsbm score fit-dpl --truth simulate -o score
dynsbm impact $edges --labels simulate --at 2024-05-06 -o impact
dynsbm resample $edges --labels simulate --J 40 -o resample
dynsbm changes $edges --labels simulate -o changes
dynsbm thergm $edges --labels simulate --estimate cmple -o thergm
dynsbm predict fit-dpl $edges --top 20 -o predict
