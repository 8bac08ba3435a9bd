"""The back ends for gt4py.cartesian."""

import time
from pathlib import Path
from typing import Any, ClassVar, cast

from gt4py.cartesian import backend
from gt4py.cartesian.backend.module_generator import make_args_data_from_gtir
from gt4py.storage.cartesian import layout_registry

from sdfuse._options import Options, Target
from sdfuse.gt4py import _lowering
from sdfuse.gt4py._graph import Graph
from sdfuse.gt4py._runner import Origins, Runner


class Stencil:
    """What the module that GT4Py generates for a stencil calls."""

    def __init__(self, file: Path, target: Target, options: Options, waits: bool) -> None:
        self._runner = Runner(Graph.load(file), target, options)
        self._waits = waits

    def __call__(self, domain: Any, origins: Any, exec_info: Any, arguments: dict[str, Any]) -> None:
        if 0 in domain:
            return
        values = {name: value for name, value in arguments.items() if name in self._runner.names}
        if missing := [name for name, value in values.items() if value is None]:
            raise TypeError(f"the stencil needs a value for '{missing[0]}'")
        layout = [tuple(domain)]
        for field in self._runner.fields:
            array = values[field.name]
            layout.append((array.shape, array.strides, *origins[field.name]))
        seconds = self._runner.run(tuple(layout), values, lambda: self._sizes(domain, origins), self._waits)
        if exec_info is not None:
            exec_info["run_cpp_end_time"] = time.perf_counter()
            exec_info["run_cpp_start_time"] = exec_info["run_cpp_end_time"] - seconds

    def _sizes(self, domain: Any, origins: Origins) -> tuple[Origins, dict[str, int]]:
        sizes = dict(zip(("__I", "__J", "__K"), domain, strict=True))
        for field in self._runner.fields:
            sizes.update(zip(field.origins, origins[field.name], strict=False))
        return origins, sizes


def _graph_file(builder: Any) -> Path:
    return Path(builder.module_path).with_suffix(".json.gz")


def _options(builder: Any) -> Options:
    given = builder.options.backend_opts
    return cast(Options, {name: given[name] for name in Options.__annotations__ if name in given and name != "veto"})


class _ModuleGenerator(backend.BaseModuleGenerator):
    def generate_imports(self) -> str:
        return f"{super().generate_imports()}\nfrom {__name__} import Stencil as _SdfuseStencil"

    def generate_module_members(self) -> str:
        file = f"pathlib.Path(__file__).with_name({_graph_file(self.builder).name!r})"
        waits = bool(self.builder.options.backend_opts.get("device_sync", True))
        return (
            f"_stencil_ = _SdfuseStencil({file}, {self.builder.backend.target!r}, {_options(self.builder)!r}, {waits})"
        )

    def generate_implementation(self) -> str:
        names = sorted(self.args_data.field_names | self.args_data.parameter_names)
        return f"_stencil_(_domain_, _origin_, exec_info, {{{', '.join(f'{name!r}: {name}' for name in names)}}})"


class _Backend(backend.BaseBackend):
    target: ClassVar[Target]
    MODULE_GENERATOR_CLASS = _ModuleGenerator
    # A callback cannot be written into a module.
    options: ClassVar = {
        name: {"versioning": True, "type": object}
        for name in {*Options.__annotations__, "oir_pipeline", "device_sync"} - {"veto"}
    }

    def generate(self) -> Any:
        self.check_options(self.builder.options)
        graph = _lowering.lower_stencil(self.builder, make_args_data_from_gtir(self.builder.gtir_pipeline).field_info)
        Runner(graph, self.target, _options(self.builder)).compile_likely_variant()
        graph.save(_graph_file(self.builder))
        return self.make_module()


@backend.register
class _CpuBackend(_Backend):
    name, target = "sdfuse:cpu", "cpu"
    languages: ClassVar = {"computation": "c++", "bindings": ["python"]}
    storage_info = layout_registry.from_name("dace:cpu_KJI")


@backend.register
class _CudaBackend(_Backend):
    name, target = "sdfuse:cuda", "cuda"
    languages: ClassVar = {"computation": "cuda", "bindings": ["python"]}
    storage_info = layout_registry.from_name("gt:gpu")
