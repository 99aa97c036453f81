"""How long a scaling signal takes to reach its dependents, in a small stack and in a large one."""

import statistics
import sys
import time

from benchmarks.stacks import create, serving, value

SIZES, SIGNALS, MOST = (50, 5000), 21, 2.0


def template(size):
    """A group, its policy, a chain of three readers, and others up to `size`, in chains of ten."""
    group = {"min_size": 1, "max_size": 100, "resource": value("member")}
    policy = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    policy["auto_scaling_group_id"] = {"get_resource": "group"}
    resources = {
        "group": {"type": "OS::Heat::AutoScalingGroup", "properties": group},
        "up": {"type": "OS::Heat::ScalingPolicy", "properties": policy},
        "first": value({"get_attr": ["group", "current_size"]}),
        "second": value({"get_attr": ["first", "value"]}),
        "third": value({"get_attr": ["second", "value"]}),
    }
    for n in range(size - 6):
        resources[f"r{n}"] = value({"get_attr": [f"r{n - 1}", "value"]} if n % 10 else n)
    outputs = {"url": ["up", "signal_url"], "size": ["third", "value"]}
    outputs = {name: {"value": {"get_attr": read}} for name, read in outputs.items()}
    return {"heat_template_version": "2021-04-16", "resources": resources, "outputs": outputs}


def deploy(http, size):
    create(http, f"s{size}", {"template": template(size)})
    return http.get(f"/stacks/s{size}").headers["location"]


def signal(http, stack, expected):
    """From sending the signal until the last reader's value can be read through the API."""

    def output(name):
        return http.get(f"{stack}/outputs/{name}").json()["output"]["output_value"]

    url = output("url")
    time.sleep(0.3)
    began = time.perf_counter()
    http.post(url).raise_for_status()
    while output("size") != expected:
        assert time.perf_counter() < began + 60, "the signal did not arrive"
    return time.perf_counter() - began


def main():
    with serving() as stoker:
        http = stoker.http()
        stacks = [deploy(http, size) for size in SIZES]
        rounds = [[signal(http, stack, n + 2) for stack in stacks] for n in range(SIGNALS)]
    small, large = (statistics.median(seconds) for seconds in zip(*rounds, strict=True))
    print(f"median of {SIGNALS} signals: {small * 1000:.1f} ms among {SIZES[0]} resources,")
    print(f"{large * 1000:.1f} ms among {SIZES[1]}; ratio {large / small:.2f} (at most {MOST})")
    return large / small > MOST


if __name__ == "__main__":
    sys.exit(main())
