openapi: 3.1.0
info: {title: Countersign, version: "1"}
paths: {}
