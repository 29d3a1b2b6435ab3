# Build from the repository's root:
#   docker build -f deploy/Dockerfile --target daemon -t tetherline .
#   docker build -f deploy/Dockerfile --target agent -t tetherline-agent .

FROM rust:1.100-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin tetherline

FROM debian:trixie-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home tetherline
COPY --from=build /src/target/release/tetherline /usr/local/bin/tetherline
ENV HOME=/home/tetherline LANG=C.UTF-8
WORKDIR /home/tetherline
VOLUME /home/tetherline
# A keeper outlives the process that started it, so something must collect it.
ENTRYPOINT ["tini", "--"]

# A place for agents. It only waits: the daemon starts keepers in it with `exec`.
FROM base AS agent
ARG AGENTS=@anthropic-ai/claude-code
COPY --from=node:26-trixie-slim /usr/local /usr/local
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libatomic1 \
    && rm -rf /var/lib/apt/lists/* \
    && npm install --global ${AGENTS}
USER 1000
CMD ["sleep", "infinity"]

FROM base AS daemon
RUN apt-get update \
    && apt-get install --yes --no-install-recommends kubectl \
    && rm -rf /var/lib/apt/lists/*
USER 1000
CMD ["tetherline", "serve"]
