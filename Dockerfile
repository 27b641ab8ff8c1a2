# Any Debian image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
# For a build behind a proxy with its own certificate authority.
ARG PIP_CERT
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PATH=/opt/spangate/bin:$PATH
WORKDIR /src

# The dependencies first, so that a change to the source reuses their layer.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/spangate \
    && python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
extras = (p["optional-dependencies"][name] for name in "azure bedrock optimize postgres vertex".split()); \
print(*sum(extras, p["dependencies"]), sep="\n")' >requirements.txt \
    && pip install --quiet --no-compile --constraint constraints.txt --requirement requirements.txt

COPY . .
# Python cannot cache bytecode on a read-only root. Unchecked, it outlives a change of file times.
RUN pip install --quiet --no-compile --no-deps . \
    && pip check \
    && pip uninstall --quiet --yes pip setuptools \
    && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/spangate/lib

FROM ${BASE}
LABEL org.opencontainers.image.title="Spangate" org.opencontainers.image.licenses="Apache-2.0"
# The official Python images come without the standard library's bytecode.
RUN python3 -c 'import compileall, sysconfig; \
compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2, workers=0)' \
    && groupadd --gid 10001 spangate \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/spangate \
        --shell /usr/sbin/nologin spangate \
    && install --directory --owner 10001 --group 10001 /var/lib/spangate
COPY --from=build /opt/spangate /opt/spangate
ENV PATH=/opt/spangate/bin:$PATH SPANGATE_DATA_DIR=/var/lib/spangate
# Python and SQLite put temporary files in the working folder when /tmp is read-only.
WORKDIR /var/lib/spangate
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
EXPOSE 4317 4318 4320 4321
ENTRYPOINT ["spangate"]
CMD ["serve"]
