# The commands of the tutorial of dynsbm 0.1, which must go on running.
dynsbm fit-dpl sample_data/office.csv --window 1w -o groups
dynsbm report groups
dynsbm fit-dpl sample_data/office.csv --window 1w -o - --quiet > labels.csv
dynsbm impact sample_data/office.csv --labels groups --at 2024-05-06 -o event
dynsbm report event
dynsbm changes sample_data/office.csv --labels groups
dynsbm thergm sample_data/office.csv --labels groups --form "edges + gwesp(0.5)"
dynsbm predict groups sample_data/office.csv --top 10 -o -
dynsbm fit-dpl sample_data/office.csv --K 3 --window 1w --resume nightly --quiet
