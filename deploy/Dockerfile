# From the repository's root: docker build -f deploy/Dockerfile -t slackline .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path . --target-dir target --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin slackline \
    && install -d -m 700 -o slackline -g slackline /data
COPY --from=build /out/bin/slackline /usr/local/bin/slackline
COPY --chmod=755 deploy/entrypoint.sh /usr/local/bin/entrypoint.sh

USER 10001:10001
ENV SLACKLINE_DATA=/data
# For `ingest` or `dashboard`, give their port.
ENV HEALTH_URL=http://127.0.0.1:7400/healthz
WORKDIR /data
VOLUME /data
EXPOSE 7400/tcp 7410-7413/udp
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD curl -fsS --noproxy '*' "$HEALTH_URL"
ENTRYPOINT ["/usr/local/bin/entrypoint.sh"]
CMD ["--help"]
