# Two shipped models on a table of your own: icl run examples/table.yaml --out DIR
# The patients in patients.csv are made up. Put your file's path and columns in their place.
title: Diagnoses from 99 patients
trained: [trained:blended/vanilla, trained:blended/blended]
analyses:
  patients:
    kind: accuracy
    data: {kind: table, path: patients.csv, label: diagnosis, columns: [age, weight, dose]}
    contexts: 200
