"""Lists, inspects and kills a running application: URL TOKEN_FILE ID."""

import sys
from pathlib import Path

from yarn_api_client import ResourceManager


def main(url: str, token_file: str, app: str) -> None:
    rm = ResourceManager([url], auth=("anyone", Path(token_file).read_text().strip()))
    print(rm.cluster_information().data["clusterInfo"]["haState"])
    print(rm.cluster_metrics().data["clusterMetrics"]["appsRunning"])
    node = rm.cluster_nodes(states=["RUNNING"]).data["nodes"]["node"][0]
    print(rm.cluster_node(node["id"]).data["node"]["state"])
    print([a["id"] for a in rm.cluster_applications(states=["RUNNING"]).data["apps"]["app"]] == [app])
    print(rm.cluster_application(app).data["app"]["name"])
    [attempt] = rm.cluster_application_attempts(app).data["appAttempts"]["appAttempt"]
    print(attempt["id"], attempt["nodeId"] == node["id"], attempt["startTime"] > attempt["finishedTime"] == 0)
    queue = rm.cluster_scheduler_queue("etl")
    print(*(queue[key] for key in ("capacity", "absoluteCapacity", "absoluteUsedCapacity", "usedCapacity", "numContainers")))
    rm.cluster_application_kill(app)
    print(rm.cluster_application_state(app).data["state"])


main(*sys.argv[1:])
