FROM node:22-bookworm
WORKDIR /app
COPY project/ ./
RUN git init -q && git add . && git -c user.name=task -c user.email=task@example.invalid commit -qm Start && git tag start
