"""What a run of `fit-dpl` keeps so that it can be updated."""
