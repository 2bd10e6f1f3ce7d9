from collections import Counter
from itertools import product

import pytest
import torch

from icl_lab.core.prompts import ask
from icl_lab.tasks.arithmetic.references import Enumeration
from icl_lab.tasks.arithmetic.task import ArithmeticTask


@pytest.mark.parametrize(("shots", "modulus"), [(0, None), (1, None), (2, None), (1, 7)])
def test_it_gives_the_commonest_answer_of_the_tasks_that_fit(shots, modulus):
    data = ArithmeticTask.parse({"digits": 1, "shots": shots, "modulus": modulus, "queries": 2})
    prompts = data.batch(40, 0, 1)
    answers = ask(Enumeration(data, data), prompts).predictions.tolist()

    def z(task, operands):
        return (task[0] * operands[0] + task[1] * operands[1]) % (modulus or 1000)

    parts = prompts.x.tolist(), prompts.y.tolist(), prompts.queries.tolist(), answers
    for x, y, queries, given in zip(*parts, strict=True):
        fitting = [task for task in product(range(10), repeat=2) if [z(task, o) for o in x] == y]
        for query, answer in zip(queries, given, strict=True):
            votes = Counter(z(task, query) for task in fitting)
            assert votes[answer] == max(votes.values())


def test_it_gives_no_answer_where_no_task_fits():
    data = ArithmeticTask.parse({})
    x, y = torch.tensor([[[2, 4]], [[1, 0]]]), torch.tensor([[3], [3]])
    answers = Enumeration(data, data).predict(x, y, x).predictions
    assert answers[0].isnan()
    assert answers[1] == 3
