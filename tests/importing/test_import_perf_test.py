from tool_logs import PERF_TEST, codes, read, values


def test_the_summary_and_the_percentiles_that_have_enough_runs(tmp_path):
    [run] = read(tmp_path, PERF_TEST)
    assert values(run) == {
        "latency": 5e6,
        "load_time": 250e6,
        "first_inference": 12e6,
        "peak_memory": 50e6,
        "median_latency": 4.9e6,
        "latency_p90": 5.5e6,
        "latency_p95": 6e6,
    }
    latency = run.summaries["latency"]
    assert (latency.statistic, latency.count, latency.min, latency.max) == ("mean", 80, 4.5e6, 9e6)
    assert (run.threads, run.settings) == (2, {})


def test_older_versions_and_verbose_iterations(tmp_path):
    log = "iteration:1,time_cost:0.003\niteration:2,time_cost:5e-03\n"
    log += "Total time cost:0.008\nTotal iterations:2\nAverage time cost:4 ms\nTotal run time:0.0081 s\n"
    first, second = read(tmp_path, log * 2)
    assert (values(first), first.samples, second) == ({"latency": 4e6}, {"latency": [3e6, 5e6]}, first)


def test_what_changes_the_work_is_a_setting(tmp_path):
    log = PERF_TEST.replace("0.4001", "0.1").replace("Session", "Disabling intra-op thread spinning entirely\nSession")
    [run] = read(tmp_path, log)
    assert (run.threads, run.settings) == (2, {"spinning": "off entirely", "concurrent_runs": True})


def test_lines_that_were_picked_out_or_cut_off(tmp_path):
    runs = read(tmp_path, "Average inference time cost: 2 ms\nAverage inference time cost: 3.5 ms\n")
    assert list(map(values, runs)) == [{"latency": 2e6}, {"latency": 3.5e6}]
    [run] = read(tmp_path, "Session creation time cost: 1 s\nFirst inference time cost: 0 ms\n")
    assert (values(run), codes(run)) == ({"load_time": 1e9}, ["incomplete-result"])
