# UNTESTED: this image has never been built or run.
# From the project's root: docker build -f deploy/Dockerfile -t postern .
FROM node:24-bookworm AS build
WORKDIR /source
COPY . .
RUN mkdir /package && npm pack --pack-destination /package

FROM node:24-bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git procps ripgrep tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /package /package
RUN npm install --global /package/postern-*.tgz && install -d -o node -g node -m 700 /home/node/.postern /home/node/work
USER node
WORKDIR /home/node/work
# tini reaps what MCP servers and commands leave behind.
ENTRYPOINT ["tini", "--", "postern"]
CMD ["gateway", "run"]
