apiVersion: runbook/v1
kind: Test
runbook: alertmanager-silence.yaml
snapshot: snapshots/shop.yaml
namespace: shop
params: {alertmanager: "https://alertmanager.example.com", deployment: web, container: main, image: "shop/web:7"}
cases:
  - name: The silence lasts for the change
    given: &answers
      clock:
        headers: {Date: "Mon, 05 Jan 2026 10:00:00 GMT"}
      silence:
        body: {silenceID: 4f2a}
      Expire it: {status: 200}
    expect:
      outcome: succeeded
      that:
        - result.actions[1].spec.body.endsAt == "2026-01-05T12:00:00Z"
        - result.actions[2].what == "DELETE https://alertmanager.example.com/api/v2/silence/4f2a"

  - name: After a failure the image goes back, and then the silence ends
    given:
      <<: *answers
      Wait for the new pods: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.reverted) == 1 && last(result.actions).what startsWith "DELETE"

  - name: A silence that Alertmanager refuses needs no ending
    given:
      clock: {headers: {Date: "Mon, 05 Jan 2026 10:00:00 GMT"}}
      silence: {status: 400}
    expect:
      outcome: rolled-back
      that: len(result.changes) == 0 && len(result.actions) == 2

  - name: A container that is not there refuses it
    params: {container: sidecar}
    expect:
      outcome: refused
      that: result.reason contains "would add a container"
