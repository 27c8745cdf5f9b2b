# `make image` fills the build context with a static binary and the CA certificates.
FROM scratch

LABEL org.opencontainers.image.title="runbook" \
      org.opencontainers.image.description="Carries out a change to a Kubernetes cluster as one transaction" \
      org.opencontainers.image.licenses="Apache-2.0"

COPY --chmod=0644 ca-certificates.crt /ca-certificates.crt
COPY --chmod=0755 runbook /runbook
ENV SSL_CERT_FILE=/ca-certificates.crt

# A number, so that the kubelet can check runAsNonRoot. Any other user works too.
USER 65532:65532
ENTRYPOINT ["/runbook"]
