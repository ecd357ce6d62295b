"""Running the importer, and writing small inputs for it."""

import json

from harness import MS, SCENARIOS

SHOP = SCENARIOS / "shop"
CALM = ["--traces", SHOP / "calm.otlp.jsonl.gz", "--spring", SHOP / "application.yml"]


def imported(lab, *options):
    """The scenario and the report."""
    done = lab.evlab("import", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def zipkin(trace, span, parent, kind, name, begin_ns, end_ns, **tags):
    return {
        "traceId": f"{trace + 1:032x}",
        "id": f"{span + 1:016x}",
        **({} if parent is None else {"parentId": f"{parent + 1:016x}"}),
        "kind": kind,
        "name": name,
        "timestamp": 1_700_000_000_000_000 + begin_ns // 1000,
        "duration": max(1, (end_ns - begin_ns) // 1000),
        "localEndpoint": {"serviceName": "app"},
        "tags": {key.replace("_", "."): value for key, value in tags.items()},
    }


def traces(spans_of, count=400):
    """Ten a second. A span is its parent, kind, name, first and last millisecond, and tags."""
    spans = []
    for trace in range(count):
        for span, (parent, kind, name, begin, end, tags) in enumerate(spans_of(trace)):
            times = (trace * 100 * MS + round(ms * MS) for ms in (begin, end))
            spans.append(zipkin(trace, span, parent, kind, name, *times))
            spans[-1] |= {"tags": tags, "localEndpoint": {"serviceName": tags.get("in", "app")}}
    return spans


def served(ms, **tags):
    return None, "SERVER", "GET /a", 0, ms, tags


def called(path, begin, end, **tags):
    return 0, "CLIENT", f"GET {path}", begin, end, tags


MANIFESTS = """\
# Source: chart/templates/secret.yaml
kind: Secret
stringData: {password: hunter2}
---
kind: List
items:
  - kind: Deployment
    metadata: {name: release-app}
    spec:
      replicas: 4
      strategy:
        rollingUpdate:
          maxSurge: 1
          maxUnavailable: 0
      template:
        spec:
          terminationGracePeriodSeconds: 45
          containers:
            - name: proxy
              resources: {limits: {cpu: 2}}
            - name: app
              env: [{name: PASSWORD, value: hunter2}]
              resources:
                limits: {cpu: 500m}
                requests: {cpu: "0.25"}
              readinessProbe:
                httpGet: {path: /ready}
                periodSeconds: 5
                initialDelaySeconds: 20
              livenessProbe: {tcpSocket: {port: 80}, failureThreshold: 6}
---
kind: HorizontalPodAutoscaler
metadata: {name: app}
spec:
  scaleTargetRef: {kind: Deployment, name: release-app}
  minReplicas: 2
  maxReplicas: 9
  metrics:
    - resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
    - resource: {name: memory, target: {type: Utilization, averageUtilization: 80}}
"""

ISTIO = """
kind: VirtualService
metadata: {name: api}
spec:
  hosts: [api]
  http:
    - route: [{destination: {host: api.shop.svc.cluster.local}}]
      timeout: 1s
      retries: {attempts: 2, perTryTimeout: 0.1s}
---
kind: DestinationRule
metadata: {name: api}
spec:
  host: api
  trafficPolicy:
    connectionPool: {tcp: {maxConnections: 4}, http: {http1MaxPendingRequests: 1}}
    outlierDetection: {consecutive5xxErrors: 7, baseEjectionTime: 3m, maxEjectionPercent: 50}
---
kind: Deployment
metadata: {name: front, namespace: shop}
spec:
  template:
    spec:
      topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone}]
"""
