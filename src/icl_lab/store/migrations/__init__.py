"""All that the lab knows of what earlier releases stored. Their folders have format 1.

Reading never writes. Each reader passes what it has read through a step here, which recognises old
content by its shape and leaves today's as it is. So a read-only folder opens, and so does one whose
migration was cut short, or that holds runs of both formats. `icl run` and `icl train` then store
the result, one whole file at a time, with the folder's marker last.

Weights and tables of scores keep their bytes, which ids and checksums hash.

| module          | step                                                               |
|-----------------|--------------------------------------------------------------------|
| `settings`      | the keys of a run's config and of a study's plan                   |
| `lineage`       | the ancestors of a run that names only its parent                  |
| `tensors`       | the names in weights and checkpoints                               |
| `prompts`       | the prompts that a run keeps, and the fingerprints of sequences    |
| `tables`        | validation curves, and tables of scores that have no checksum      |
| `score_names`   | the names that tables of scores had                                |
| `learning`      | whether a model has learned, where its run did not record that     |
| `mends`         | the scores that today's code would compute otherwise               |
| `plugin_hashes` | the hashes that earlier releases gave to users' code               |
| `runs`          | storing a run's folder in today's format                           |
| `studies`       | going on with the work in a folder, and storing it in that format  |

To change what is stored, extend the step that reads it. A step must be safe to apply twice.
"""
