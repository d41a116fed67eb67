"""The exported C under other compilers, and on other processors."""

import re
import subprocess

import numpy as np
import pytest

import boards
from c_support import (
    NETWORKS,
    WARNINGS,
    clipped,
    exported,
    n_outputs,
    needs,
    random_network,
    raw_rows,
)
from netsieve._formats.c.footprint import flash_bound
from netsieve._model.model import model_of
from netsieve._network.ends import ends_of
from sample_networks import NUMBERS, ONE_VALUE, dense, numbers_of, rows_for

# Between them, these use every part of the generator.
CASES = [
    *[("table classes", "int16"), ("clipped table", "int8"), ("log1p", "int16"), ("gelu", "int8")],
    *[("sine", "int16"), ("elu(0.7)", "int8"), ("leaky_relu(3.0)", "int16"), ("no units", "int8")],
    *[("clipped table", "float32"), ("rbf table", "float32"), ("softplus", "float32")],
    *[("sine", "float32"), ("gelu", "float32"), ("no inputs", "float32"), ("filled", "float64")],
    *[("curved", "int16"), ("curved", "float32")],
]

pytestmark = pytest.mark.filterwarnings("ignore:column .* has not learned", "ignore:rounding to")


cross_compiles = needs("arm-none-eabi-gcc", "qemu-system-arm")


@pytest.fixture(scope="module")
def exports():
    return [
        exported(NETWORKS[name], dtype, name=f"net{index}", self_test=True)
        for index, (name, dtype) in enumerate(CASES)
    ]


@pytest.fixture
def source(exports, tmp_path):
    (tmp_path / "all.c").write_text("".join(text for _, text in exports))
    return tmp_path / "all.c"


def rows_in_c(network, X, dtype):
    def code(j, text):
        known = ends_of(network).encoding.columns[j].spellings
        return np.nan if text is None else known.get(text.decode(), -1)

    return raw_rows(network, X, code).astype(dtype)


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(command.split(), marks=needs(command.split()[0]), id=command)
        for command in (
            "gcc -std=c99 -O2",
            "g++ -x c++ -std=c++11",
            "clang -std=c99",
            "clang++ -x c++ -std=c++17",
        )
    ],
)
def test_it_compiles_without_warnings(command, source):
    subprocess.run([*command, *WARNINGS, "-c", source, "-o", source.with_suffix(".o")], check=True)


@cross_compiles
@pytest.mark.parametrize("processor", boards.BOARDS)
def test_the_boards_give_pythons_answers_within_the_stated_costs(processor, exports, source):
    code, calls, wanted = boards.compiled(source, processor, "-std=c99", *WARNINGS), [], []
    for index, ((network, text), (_, dtype)) in enumerate(zip(exports, CASES, strict=True)):
        X, name, is_fixed = rows_for(network, 20), f"net{index}_predict", dtype.startswith("int")
        stack = int(re.search(r"STACK_BYTES (\d+)", text)[1])
        rows = rows_in_c(network, X, "float32" if is_fixed else dtype)
        calls.append(boards.Call(name, rows, n_outputs(network)))
        tolerance = 1e-12 if dtype == "float64" else 2e-5
        wanted.append((numbers_of(network, X), tolerance, np.inf if is_fixed else stack))
        if is_fixed:
            inputs = network.fixed_inputs(X)
            calls.append(boards.Call(f"{name}_fixed", inputs, n_outputs(network)))
            wanted.append((network.predict_fixed(inputs), 0, stack))

        sizes = boards.linked(code, processor, calls[-1].function)
        footprint = (
            network.footprint() if is_fixed else network.footprint(dtype, processor=processor)
        )
        assert footprint.constant_bytes < sizes.flash <= footprint.flash_bytes
        if is_fixed:  # nothing but our own code, and the linker's markers
            assert [
                x for x in sizes.symbols if not x.startswith(("net", "_")) or "aeabi" in x
            ] == []
            assert sizes.ram < 4  # alignment
        elif dtype == "float32":
            assert not [x for x in sizes.symbols if re.search(r"aeabi_(d|\w+2d)", x)]
    results = boards.run(code, processor, calls)
    for call, result, (expected, tolerance, stack) in zip(calls, results, wanted, strict=True):
        error = np.abs(result.outputs - expected).max()
        assert error <= tolerance * np.abs(expected).max(), call.function
        assert result.stack <= stack, call.function
        assert min(result.statuses) >= 0, call.function


@cross_compiles
@pytest.mark.parametrize("seed", range(1000, 1012))
def test_the_flash_bound_holds_for_any_shape(seed, tmp_path):
    network, processor = random_network(seed), list(boards.BOARDS)[seed % 3 == 0]
    dtypes = ["float32", "float64"] if model_of(network).is_rbf else ["int8", "float32", "int16"]
    dtype = dtypes[seed // 2 % len(dtypes)]
    exported(network, dtype, path=tmp_path / "model.c", name="net")
    function = "net_predict_fixed" if dtype.startswith("int") else "net_predict"
    sizes = boards.linked(boards.compiled(tmp_path / "model.c", processor), processor, function)
    assert sizes.flash <= flash_bound(model_of(network), dtype, processor) < 1.3 * sizes.flash + 600


@cross_compiles
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_network_of_42_parameters_fits_in_600_bytes(activation, tmp_path):
    network = dense(clipped(NUMBERS), ONE_VALUE, (5, 3), activation)
    exported(network, "int16", path=tmp_path / "model.c", name="net")
    code = boards.compiled(tmp_path / "model.c", "cortex-m0")
    assert network.n_parameters == 42
    assert boards.linked(code, "cortex-m0", "net_predict_fixed").flash < 600


@needs("gcc", "nm")
@pytest.mark.parametrize(("name", "dtype"), [*CASES[:4], *CASES[8:10], CASES[-1]])
def test_the_constants_are_counted_exactly(name, dtype, tmp_path):
    network, _ = exported(NETWORKS[name], dtype, path=tmp_path / "model.c", name="net")
    subprocess.run(["gcc", "-c", "model.c"], cwd=tmp_path, check=True)
    listing = subprocess.check_output(["nm", "-S", "model.o"], cwd=tmp_path, text=True)
    uncalled = "scale|output_|text" + "|keys" * dtype.startswith("int")
    tables = re.findall(rf"(\w+) r net_(?!{uncalled})", listing)
    if not tables:
        pytest.skip("needs ELF's symbol sizes")
    footprint = network.footprint() if dtype.startswith("int") else network.footprint(dtype)
    assert footprint.constant_bytes == sum(int(size, 16) for size in tables)


@needs("avr-gcc", "simavr")
def test_integers_are_right_where_int_has_16_bits(exports, tmp_path):
    chosen = [index for index, (_, dtype) in enumerate(CASES) if dtype.startswith("int")]
    reports = "".join(f"say('0' + net{index}_self_test());" for index in chosen)
    main = """
        #include <avr/io.h>
        #include <avr/sleep.h>
        static void say(int c) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = (uint8_t)c; }
        int main(void) {
            UCSR0B = _BV(TXEN0);
            say('<'); say('0' + sizeof(int)); say(':'); REPORTS say('>'); say('\\n');
            sleep_mode(); /* with interrupts off, this ends the simulation */
        }""".replace("REPORTS", reports)
    (tmp_path / "main.c").write_text("".join(exports[index][1] for index in chosen) + main)
    flags = ["-mmcu=atmega328p", "-std=gnu99", "-Os", "-Wall", "-Wextra", "-Werror"]
    flags.append("-fno-ipa-icf")  # gcc 5 warns wrongly when it merges two networks' equal tables
    unused = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    subprocess.run(
        ["avr-gcc", *flags, *unused, "main.c", "-o", "main.elf"], cwd=tmp_path, check=True
    )
    sizes = subprocess.check_output(["avr-size", "main.elf"], cwd=tmp_path).split()
    assert sizes[7:9] == [b"0", b"0"]  # no constant is copied into RAM
    command = ["simavr", "--mcu", "atmega328p", "--freq", "16000000", "main.elf"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert f"<2:{'0' * len(chosen)}>" in done.stdout + done.stderr
