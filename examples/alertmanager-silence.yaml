# runbook run examples/alertmanager-silence.yaml -n shop \
#   --set alertmanager=https://alertmanager.example.com --set deployment=web --set container=main --set image=shop/web:7
#
# The silence is a temporary measure. It ends when the change has succeeded or has been
# undone, and a later rollback of the run is silenced in the same way.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: alertmanager-silence
  description: Roll a new image out, with the namespace's alerts silenced meanwhile.
params:
  alertmanager: {type: string, required: true, description: Alertmanager's URL.}
  token: {type: string, secret: true, description: "A bearer token, if Alertmanager needs one."}
  atMost: {type: duration, default: 2h, description: When the silence ends by itself if nothing has ended it.}
  deployment: {type: string, required: true, description: The Deployment to change.}
  container: {type: string, required: true, description: Its container.}
  image: {type: string, required: true, description: The image that it should run.}
steps:
  - name: Find the Deployment
    id: found
    confirm:
      resource: deployments
      name: ${{ params.deployment }}

  - name: Check that it has the container
    assert:
      from: ${{ steps.found.objects }}
      each: any(object.spec.template.spec.containers, .name == params.container)
      message: The patch would add a container of that name. Check the parameter.

  - name: Change it under a silence
    temporary:
      # The run's own start would be long past for a later rollback.
      - name: Ask Alertmanager for the time
        id: clock
        readOnly: true
        http:
          url: ${{ params.alertmanager }}/api/v2/status
          token: ${{ params.token }}

      - name: Silence the namespace's alerts
        id: silence
        vars:
          now: ${{ date(steps.clock.headers.Date, "Mon, 02 Jan 2006 15:04:05 MST") }}
        http:
          method: POST
          url: ${{ params.alertmanager }}/api/v2/silences
          token: ${{ params.token }}
          body:
            matchers:
              - {name: namespace, value: "${{ steps.found.objects[0].metadata.namespace }}", isRegex: false}
            startsAt: ${{ vars.now }}
            endsAt: ${{ date(vars.now) + params.atMost }}
            createdBy: runbook
            comment: Run ${{ run.id }} is updating ${{ params.deployment }}.
        undo:
          - name: End the silence
            # A request that Alertmanager refused has made none.
            when: (steps.silence.status ?? 0) not in 400..499
            steps:
              - name: Check that its id is known
                assert:
                  that: steps.silence.status == 200
                  message: Alertmanager's answer was lost. Expire the silence whose comment names this run, if there is one.

              - name: Expire it
                repeatable: true
                http:
                  method: DELETE
                  url: ${{ params.alertmanager }}/api/v2/silence/${{ fromJSON(steps.silence.body).silenceID }}
                  token: ${{ params.token }}
                  expect: [200, 404]
    steps:
      - name: Set the image
        patch:
          resource: deployments
          name: ${{ params.deployment }}
          strategic:
            spec:
              template:
                spec:
                  containers:
                    - {name: "${{ params.container }}", image: "${{ params.image }}"}

      - name: Wait for the new pods
        rollout:
          resource: deployments
          name: ${{ params.deployment }}
