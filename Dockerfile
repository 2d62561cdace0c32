FROM python:3.13-slim AS build
WORKDIR /source
RUN python -m venv /opt/codejury
COPY requirements/runtime.txt requirements/
RUN /opt/codejury/bin/pip install --no-cache-dir --require-hashes -r requirements/runtime.txt
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN /opt/codejury/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.13-slim
# tini reaps what git and test runners leave behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git openssh-client ripgrep tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 codejury \
    && install -d -o codejury -m 700 /data
COPY --from=build /opt/codejury /opt/codejury
ENV PATH=/opt/codejury/bin:$PATH CODEJURY_HOME=/data
USER codejury
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["tini", "--", "codejury"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
