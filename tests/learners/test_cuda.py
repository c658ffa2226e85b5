"""Every network on a pretend GPU, and what is said when a real one cannot be used."""

import warnings

import numpy as np
import pytest
import torch

from labconsole.errors import LabError
from labconsole.learners import cuda, registry
from labconsole.learners.base import Context
from labconsole.learners.catalogue import deep, networks, plus
from labconsole.learners.runtime import device_warning, limit_threads, resolve_device
from tests.learners.pretend_cuda import on_gpu, pretend_cuda
from tests.learners.synthetic import FEATURES, accuracy, even, learn, slope
from tests.support import column

EVERY_SWITCH = {
    "use_batch_norm": True,
    "use_swa": True,
    "use_dropout": True,
    "use_skip": True,
    "skip_type": "ShakeDrop",
    "augmentation": "MixUp",
    "use_amp": True,
}
NETWORKS = [(info.name, {}) for info in (*networks.MODELS, *deep.MODELS, *plus.MODELS)]
NETWORKS += [("imlp-c", EVERY_SWITCH)]
NETWORKS += [("replay", {"memory_rows": 20})]


def on_the_gpu(name, classes=3, **settings):
    info = registry.model_info(name)
    small = {"hidden": 16} if "hidden" in info.parameters else {}
    context = Context(FEATURES, classes, device="cuda")
    return registry.create_learner(name, context, {**info.quick, **small, **settings})


@pytest.fixture(autouse=True)
def no_remembered_verdict():
    cuda.cuda_problem.cache_clear()
    with limit_threads(1):
        yield
    cuda.cuda_problem.cache_clear()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda gpu, cpu: gpu + cpu,
        lambda gpu, cpu: torch.cat([gpu, cpu]),
        lambda gpu, cpu: gpu[1:].numpy(),
        lambda gpu, cpu: cpu.sum().add_(gpu.sum()),
        lambda gpu, cpu: cpu[gpu.long()],
        lambda gpu, cpu: gpu.index_select(0, cpu.long()),
        lambda gpu, cpu: torch.nn.Linear(2, 2)(gpu),
        lambda gpu, cpu: torch.nn.Linear(2, 2).to("cuda")(cpu),
    ],
)
def test_the_pretend_gpu_refuses_what_cuda_refuses(monkeypatch, mistake):
    with pretend_cuda(monkeypatch):
        gpu, cpu = torch.ones(2, device="cuda"), torch.ones(2)
        assert (gpu[cpu.long()] * cpu.sum()).cpu().numpy().tolist() == [2, 2]
        with pytest.raises((RuntimeError, TypeError), match=r"same device|to numpy"):
            mistake(gpu, cpu)


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_a_network_learns_predicts_and_loads_on_the_gpu(monkeypatch, name, settings):
    rows, held = even(60), even(15, seed=1)
    with pretend_cuda(monkeypatch) as gpu:
        first = learn(on_the_gpu(name, **settings), rows, held)
        second = on_the_gpu(name, **settings)
        second.load_state(first.state())
        if first.incremental:
            for learner in (first, second):
                learn(learner, even(60, seed=2), held)
        answers = [learner.predict_proba(held.x) for learner in (first, second)]
    assert gpu.operations_on_gpu > 100
    np.testing.assert_allclose(answers[0].sum(axis=1), 1)
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("name", ["replay", "ewc", "gem", "imlp-plus"])
def test_a_network_learns_numbers_on_the_gpu(monkeypatch, name):
    rows = slope(40)
    with pretend_cuda(monkeypatch):
        learner = learn(on_the_gpu(name, classes=0), rows, rows)
        learn(learner, rows._replace(y=200 - rows.y), rows)
        assert abs(learner.predict(rows.x).mean() - 100) < 20


@pytest.mark.parametrize(
    ("capability", "half"), [((7, 0), torch.float16), ((8, 0), torch.bfloat16)]
)
def test_mixed_precision_suits_the_gpu(monkeypatch, capability, half):
    rows, types, scaled = even(120), set(), []
    scale = torch.amp.GradScaler.scale
    monkeypatch.setattr(torch.amp.GradScaler, "scale", lambda *a: scaled.append(1) or scale(*a))
    with pretend_cuda(monkeypatch, capability):
        learner = on_the_gpu("mlp-c", use_amp=True, epochs=20, learning_rate=0.03)
        learner.module.head.register_forward_hook(lambda _, __, out: types.add(out.dtype))
        learn(learner, rows)
        assert types == {half}
        assert on_gpu(learner.module.head.weight)
        assert accuracy(learner, rows) > 0.9
    assert bool(scaled) == (half is torch.float16)


@pytest.mark.parametrize(
    ("requested", "network", "device"),
    [
        ("auto", True, "cuda"),
        ("auto", False, "cpu"),
        ("cpu", True, "cpu"),
        ("cuda", True, "cuda"),
        ("cuda", False, "cpu"),
    ],
)
def test_only_networks_use_a_gpu_that_works(monkeypatch, requested, network, device):
    with pretend_cuda(monkeypatch):
        assert resolve_device(requested, network) == device
        assert device_warning(requested, network) is None


def old_driver(patch):
    def is_available():
        message = "CUDA initialization: The NVIDIA driver on your system is too old (found version "
        warnings.warn(message + "12020). Please update your GPU driver", stacklevel=1)
        return False

    patch.setattr(torch.version, "cuda", "13.0")
    patch.setattr(torch.cuda, "is_available", is_available)


def cpu_build(patch):
    patch.setattr(torch.version, "cuda", None)
    patch.setattr(torch.cuda, "is_available", lambda: False)


def failing(capability, message, built=("sm_75", "sm_80", "sm_90")):
    def fail(*_, **__):
        raise RuntimeError(f"CUDA error: {message}\nCompile with TORCH_USE_CUDA_DSA")

    def arrange(patch):
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch.cuda, "get_device_name", lambda: "Some Card")
        patch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        patch.setattr(torch.cuda, "get_arch_list", lambda: list(built))
        patch.setattr(torch, "ones", fail)

    return arrange


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("arrange", "said"),
    [
        (
            old_driver,
            r"built for CUDA 13.0, and the NVIDIA driver has CUDA 12.2.*pip install.*cu126",
        ),
        (cpu_build, r"for the CPU only.*pip install"),
        (failing((7, 0), "no kernel image"), r"no code for the Some Card \(sm_70\).*cu126"),
        (failing((12, 0), "no kernel image"), r"sm_120.*cu130"),
        (failing((8, 6), "out of memory"), r"failed \(CUDA error: out of memory\)"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_explained(monkeypatch, arrange, said):
    monkeypatch.setattr(cuda, "_has_driver", lambda: True)
    arrange(monkeypatch)
    assert resolve_device("auto", network=True) == "cpu"
    with pytest.raises(LabError, match=said):
        resolve_device("cuda", network=True)
    assert str(cuda.cuda_problem()) == device_warning("auto", network=True).error


@pytest.mark.parametrize("nvidia", [True, False])
def test_under_wsl_an_nvidia_gpu_gets_the_install_hint(monkeypatch, tmp_path, nvidia):
    (tmp_path / "dxg").touch()
    monkeypatch.setattr(cuda, "_DRIVER_SIGNS", ())
    monkeypatch.setattr(cuda, "_WSL_GPU", str(tmp_path / "dxg"))
    monkeypatch.setattr(cuda, "_has_cuda_library", lambda: nvidia)
    cpu_build(monkeypatch)
    assert ("pip install" in cuda.cuda_problem().fix) == nvidia


def test_a_machine_without_a_gpu_is_not_warned(monkeypatch):
    monkeypatch.setattr(cuda, "_has_driver", lambda: False)
    cpu_build(monkeypatch)
    assert device_warning("auto", network=True) is None
    with pytest.raises(LabError, match=r"no CUDA device.*--device cpu"):
        resolve_device("cuda", network=True)


@pytest.mark.filterwarnings("ignore:CUDA initialization")
def test_the_cause_and_the_install_line_are_shown_and_stored(monkeypatch, labconsole, blobs):
    old_driver(monkeypatch)
    model = ("--models", "imlp", "--set", "imlp.epochs=1")
    reply = labconsole("run", blobs, *model, "--meter", "none", "--session", "s.duckdb")
    [stored] = column("s.duckdb", "SELECT message FROM warnings WHERE kind = 'cuda'")
    assert "pip install" in stored
    assert stored in reply.err
    assert column("s.duckdb", "SELECT implementation FROM results") == ["autograd"]
