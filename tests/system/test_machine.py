import os
import sys

import pytest

import soundcheck
from soundcheck import cli
from soundcheck.site import quarto
from soundcheck.system import machine

MIB = 2**20
V2 = {
    "job/memory.max": 500 * MIB,
    "job/memory.current": 300 * MIB,
    "job/memory.stat": f"anon 1\ninactive_file {70 * MIB}\nactive_file {30 * MIB}",
    "job/cpu.max": "250000 100000",
    "job/step/memory.max": "max",
    "job/step/cpu.max": "max 100000",
}
V1 = {
    "memory/job/memory.limit_in_bytes": 500 * MIB,
    "memory/job/memory.usage_in_bytes": 300 * MIB,
    "memory/job/memory.stat": f"inactive_file 1\ntotal_inactive_file {100 * MIB}",
    "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
    "cpu/job/cpu.cfs_quota_us": 250000,
    "cpu/job/cpu.cfs_period_us": 100000,
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100000,
}


@pytest.mark.parametrize(
    ("membership", "tree"),
    [
        ("0::/job/step", V2),
        ("4:memory:/job/step\n1:cpu,cpuacct:/job/step\n0::/", V1),
        ("0::/as/the/host/sees/it", {name.removeprefix("job/"): value for name, value in V2.items()}),
    ],
    ids=["v2, nested", "v1, nested", "container"],
)
def test_a_control_groups_limits_hold(tmp_path, monkeypatch, membership, tree):
    for name, value in (tree | {"self": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path), monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (machine.memory(), machine.cores()) == (300 * MIB, 3)


def test_windows_is_refused_at_once(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit):
        cli.main(["render"])
    assert "WSL" in capsys.readouterr().err
    with pytest.raises(soundcheck.UserError, match="WSL"):
        soundcheck.Study("params/demo.yml")


def test_a_broken_quarto_on_the_path_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "quarto").write_text('#!/bin/sh\n[ "$1" = --version ] && echo 1.9.38 || echo "no deno" >&2\n')
    (tmp_path / "quarto").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert quarto.program.__wrapped__()[0] != str(tmp_path / "quarto")
