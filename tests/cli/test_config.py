import json
import re

import jsonschema
import pytest
from conftest import ROOT, Schuss

DATA = "1 1:1\n0 1:-1\n1 1:2\n"
EXAMPLES = sorted((ROOT / "configs").glob("*.json"))

FAULTS = {
    '{"solver": {"batchsize": 4}}': "nearest valid one is solver.batch_size",
    '{"solver": {"l2": 4}}': "nearest valid one is model.l2",
    '{"modle": {}}': "nearest valid one is model\n",
    '{"solver.batch_size": 4}': "nest objects",
    '{"solver": 4}': "solver is 4; expected an object",
    "[]": "expected an object",
    '{"solver": {"batch_size": 0}}': 'solver.batch_size is 0; expected "auto" or a whole number',
    '{"solver": {"batch_size": 1.5}}': "solver.batch_size is 1.5",
    '{"model": {"l2": "0.1"}}': 'model.l2 is "0.1"',
    '{"model": {"loss": "logit"}}': '"logistic", "squared" or "hinge"',
    '{"model": {"intercept": 1}}': "true or false",
    '{"solver": {"algorithm": "sgd", "schedule": {"step": -0.1}}}': "a finite number above 0",
    '{"device": "gpu"}': '"cuda:N"',
    '{"device": "cuda:-1"}': '"cuda:N"',
    '{"cuda": {"memory": "lots"}}': "256MiB",
    '{"seed": -1}': "seed is -1",
    '{"data": {"test": []}}': "expected a path",
    '{"data": {"test": {"synthetic": {"row": 5}}}}': "data.test.synthetic.rows",
}
BEYOND_THE_SCHEMA = {
    '{"solver": {"schedule": {"step": 0.1}}}': "set solver.algorithm",
    '{"solver": {"schedule": {"offset": 2}}}': "does nothing to a constant step",
    '{"device": "cpu", "cuda": {"plan": "grid"}}': "cuda.plan is set",
    '{"seed": 1, "seed": 2}': '"seed" appears twice',
    '{\n"seed": 1,\n}': "line 3",
    '{"seed": 1e999}': "overflow",
    "[" * 100000: "nested",
    "": "line 1",
}


@pytest.mark.parametrize("text", [*FAULTS, *BEYOND_THE_SCHEMA], ids=lambda text: text[:60])
def test_a_bad_config_is_refused(schuss, text):
    schuss.write("bad.json", text)
    schuss.refuses("train", "bad.json", saying=["bad.json", {**FAULTS, **BEYOND_THE_SCHEMA}[text]])


def test_the_schema_agrees_with_the_parser(schuss):
    schema = schuss.json("schema")
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    assert [text for text in FAULTS if validator.is_valid(json.loads(text))] == []
    for path in EXAMPLES:
        validator.validate(json.loads(re.sub(r"//.*", "", path.read_text())))
    validator.validate(
        json.loads((schuss.dir / schuss.json("train")["out"] / "config.json").read_text())
    )


def test_the_manual_lists_every_key(schuss):
    def keys(schema, prefix=""):
        for name, part in schema["properties"].items():
            yield from keys(part, f"{prefix}{name}.") if "properties" in part else [prefix + name]

    manual = (ROOT / "docs/config.md").read_text()
    assert [key for key in keys(schuss.json("schema")) if f"`{key}`" not in manual] == []


def test_paths_follow_where_they_were_written_and_the_saved_config_repeats_the_run(schuss):
    (schuss.dir / "sub").mkdir()
    schuss.write("sub/train.svm", DATA)
    schuss.write("test.svm", DATA)
    text = (
        '\ufeff// a comment\r\n{"data": {"train": "train.svm"}, /* too */ "stop": {"epochs": 1e1}}'
    )
    schuss.write("sub/run.json", text)
    first = schuss.json(
        "train", "--set", "data.test=test.svm", "sub/run.json", "--set=seed=5", "--out", "a"
    )
    elsewhere = Schuss(schuss.dir / "sub")
    again = elsewhere.json("train", "../a/config.json", "--out", "../b")
    assert again["test"] == first["test"]
    models = [(schuss.dir / run / "model.safetensors").read_bytes() for run in "ab"]
    assert models[0] == models[1]


def test_bad_arguments_exit_with_2(schuss):
    schuss.refuses(saying="Usage")
    schuss.refuses("trian", saying="trian")
    schuss.refuses("train", "--set", "seed", saying="KEY=VALUE")
    schuss.refuses("train", "--set", "solver.batch=3", saying="solver.batch_size")
    schuss.refuses("train", "--data", "a", "--set", "data.train=b", saying="remove one")
    schuss.refuses("train", "absent.json", saying="cannot read absent.json")
    schuss.refuses("train", schuss.write("empty.json", "{}"), saying="data.train")
    schuss.refuses("train", "--set", "device=cuda:99", saying="device is cuda")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_trains(schuss, real_data, path):
    data = (
        ["--data", real_data("a9a.xz"), "--set", f"data.test={real_data('a9a.t.xz')}"]
        if "a9a" in path.name
        else []
    )
    result = schuss.json("train", path, *data)
    assert result["test"].get("accuracy", result["test"].get("r2")) > 0.7
