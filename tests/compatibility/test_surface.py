"""Every name, parameter, flag, config key and signature that a release had is still there. More may be added."""

import importlib
import inspect

import pytest

import tfcount
from tests.compatibility import observe
from tests.compatibility.releases import assert_holds, cases
from tfcount.configuration import earlier_captioner, earlier_counter


def assert_takes_the_same_calls(function, frozen):
    today = observe.parameters(function)
    positional = [parameter for parameter in frozen if parameter["kind"].startswith("POSITIONAL")]
    assert [p["name"] for p in today[: len(positional)]] == [p["name"] for p in positional], function
    by_name = {parameter["name"]: parameter for parameter in today}
    for old in frozen:
        if old["kind"].startswith("VAR_"):
            assert old["kind"] in [parameter["kind"] for parameter in today], function
            continue
        assert (new := by_name.pop(old["name"], None)), f"{function} has lost {old['name']}."
        assert new["kind"] in (old["kind"], "POSITIONAL_OR_KEYWORD"), (function, old)
        assert "default" not in old or new.get("default") == old["default"], (function, old)
    for added in by_name.values():
        assert "default" in added or added["kind"].startswith("VAR_"), f"{function} now needs {added['name']}."


@cases("surface.json", "modules")
def test_public_names_take_the_same_calls(release, name, frozen):
    if name == "tfcount.datasets":
        pytest.importorskip("tensorflow_datasets")
    module = importlib.import_module(name)
    assert set(frozen) <= set(module.__all__)
    for member, described in frozen.items():
        value = getattr(module, member)
        if "parameters" in described:
            assert_takes_the_same_calls(value, described["parameters"])
        for method, parameters in described.get("methods", {}).items():
            assert_takes_the_same_calls(getattr(value, method), parameters)
        for attribute in described.get("properties", ()):
            inspect.getattr_static(value, attribute)
        if "fields" in described:
            assert observe.fields(value)[: len(described["fields"])] == described["fields"]
        if "bases" in described:
            assert set(described["bases"]) <= set(observe.bases(value))


@cases("surface.json", "attributes")
def test_the_package_has_its_other_attributes(release, name, frozen):
    assert type(getattr(tfcount, name)).__name__ == frozen


@cases("surface.json", "flags")
def test_a_verb_has_its_flags(release, name, frozen):
    """The help states no default that is empty or false. The other tests' commands rely on those."""
    today = observe.flag_help(name)
    assert set(frozen) <= set(today)
    for flag, default in frozen.items():
        assert not default or str(default) in today[flag], flag


@cases("surface.json", "configs")
def test_a_config_has_its_keys_and_values(release, name, frozen):
    # A shipped model's config follows that model. It keeps its keys, and its earlier values keep another name.
    assert frozen.keys() <= observe.config_values(name).keys()
    with earlier_counter.standing_in():
        today = observe.config_values(earlier_captioner.CONFIGS.get(name, name))
    assert_holds(today, frozen)
    # An override is parsed by the type of the value that it replaces.
    assert {key: type(today[key]) for key in frozen} == {key: type(value) for key, value in frozen.items()}


@cases("surface.json", "configs")
def test_the_command_knows_a_config_by_its_name(cli, tmp_path, release, name, frozen):
    missing = tmp_path / "no-such-records"
    run = cli("train", f"--config={name}", f"--train={missing}", f"--workdir={tmp_path / 'run'}")
    assert run.status == 1 and missing.name in run.err  # It got as far as the records.


@pytest.mark.usefixtures("in_a_copy")
@cases("surface.json", "signatures", quick=("softcount",))
def test_an_export_has_the_same_signatures(cli, release, name, frozen):
    today = observe.signatures(cli, f"models/{name}")
    assert_holds(today, frozen)
    for signature, tensors in frozen.items():
        assert today[signature]["inputs"] == tensors["inputs"]  # A further input would break every client.
