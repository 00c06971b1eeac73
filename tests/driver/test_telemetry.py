import asyncio
import subprocess
import sys

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from idlecompact import Driver
from idlecompact.adapters.driver import telemetry


@pytest.fixture
def sdk(monkeypatch):
    """A tracer, its spans, and the metrics. The global providers can be set only once, so they are not."""
    spans, reader, tracers = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(trace, "get_tracer", tracers.get_tracer)
    monkeypatch.setattr(metrics, "get_meter", MeterProvider([reader]).get_meter)
    telemetry._Instruments.cache_clear()
    yield tracers.get_tracer("app"), spans, reader
    telemetry._Instruments.cache_clear()


def test_spans_and_metrics_say_what_happened_and_hold_no_text(sdk):
    tracer, spans, reader = sdk

    async def compact(job):
        with tracer.start_as_current_span("chat"):
            await asyncio.sleep(0)
        if job.reason == "model":
            raise ValueError("secret")
        return 100

    async def main():
        driver = Driver(compact, trim=lambda: None, window=1000, name="a")
        async with driver.turn():
            await driver.amake_room(990, trimmable=500)
        with tracer.start_as_current_span("request"):
            async with driver.turn():
                await driver.amake_room(990)
                driver.usage(300)
                driver.compact_now("secret")
        await driver.asettle()
        driver.close()

    asyncio.run(main())
    done = spans.get_finished_spans()
    names = {span.context.span_id: span.name for span in done}
    assert [(span.name, span.parent and names[span.parent.span_id]) for span in done] == [
        *[("chat", "compact"), ("compact", None), ("wait", "request")] * 2,
        *[("request", None), ("chat", "compact"), ("compact", None)],
    ]
    assert dict(done[1].attributes) == {
        "gen_ai.conversation.id": "a",
        "idlecompact.reason": "threshold",
        "idlecompact.outcome": "compacted",
        "idlecompact.tokens.before": 490,
        "idlecompact.tokens.after": 100,
    }
    assert (done[-1].attributes["error.type"], done[-1].status.is_ok) == ("ValueError", False)
    data = reader.get_metrics_data()
    assert "secret" not in data.to_json() + "".join(span.to_json() for span in done)
    assert {
        (metric.name, *point.attributes.values()): getattr(point, "value", None) or point.count
        for metric in data.resource_metrics[0].scope_metrics[0].metrics
        for point in metric.data.data_points
    } == {
        ("idlecompact.summaries", "threshold", "compacted"): 1,
        ("idlecompact.summaries", "rescue", "compacted"): 1,
        ("idlecompact.summaries", "model", "failed", "ValueError"): 1,
        ("idlecompact.trims",): 1,
        ("idlecompact.tokens.saved", "trim"): 500,
        ("idlecompact.tokens.saved", "summary"): 390 + 890,
        ("idlecompact.wait.duration", "compaction"): 1,
        ("idlecompact.wait.duration", "rescue"): 1,
    }


def test_telemetry_that_fails_fails_no_turn(sdk, monkeypatch, caplog):
    monkeypatch.setattr(telemetry, "_on", True)
    monkeypatch.setattr(metrics, "get_meter", lambda _: 1 / 0)
    driver = Driver(lambda _: 7, window=100)
    with driver.turn():
        assert driver.make_room(99)
    assert caplog.text.count("telemetry failed") == 1


QUIET = """
import sys
if sys.argv[1] == "absent":
    sys.modules["opentelemetry"] = None
from idlecompact import Driver
driver = Driver(lambda _: 7, window=100)
with driver.turn():
    driver.make_room(10)
assert "opentelemetry.trace" not in sys.modules
with driver.turn():
    assert driver.make_room(99)
"""


@pytest.mark.parametrize("api", ["absent", "present"])
def test_an_ordinary_turn_does_not_load_it_and_a_compaction_does_not_need_it(api):
    subprocess.run([sys.executable, "-c", QUIET, api], check=True, timeout=60)
