# Runs as an unprivileged user, on a read-only file system. docs/operations.md says how.
# scripts/check-image follows these steps without an engine, and knows only the instructions used here.
FROM python:3.12-slim AS build
COPY . /opt/source
WORKDIR /opt/source
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --quiet --constraint constraints.txt uv
RUN python -m venv --without-pip /opt/firstlight \
    && /opt/uv/bin/uv pip install --quiet --python /opt/firstlight/bin/python --link-mode copy --compile-bytecode \
        --constraint constraints.txt ".[registry]"

# numba would compile for the builder's processor, and compile again on any other.
ARG CPU=generic
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""
RUN NUMBA_CACHE_DIR=/opt/firstlight/kernels /opt/firstlight/bin/python scripts/image/compile_kernels.py
RUN install -m 755 scripts/image/entrypoint /opt/firstlight/bin/ && chmod -R a+rX,go-w /opt/firstlight

FROM python:3.12-slim
COPY --from=build /opt/firstlight /opt/firstlight
ARG CPU=generic
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/tmp/kernels PATH=/opt/firstlight/bin:$PATH
# Group 0 is for platforms that choose the user themselves.
RUN install -d -o 10001 -g 0 -m 770 /data
USER 10001:0
WORKDIR /data
ENTRYPOINT ["/opt/firstlight/bin/entrypoint"]
CMD ["--help"]
