"""An MCP server on the official Python SDK, to put behind the gate.

    mcp_servers:
      bank: {command: [python, examples/mcp/server.py, payments.txt]}

With --port it serves streamable HTTP at /mcp instead of stdio.
"""

import argparse
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field
from typing_extensions import TypedDict


class Receipt(TypedDict):
    payee: Annotated[str, Field(min_length=1)]
    cents: int


def bank(ledger: Path) -> MCPServer:
    server = MCPServer("bank")

    @server.tool()
    def pay(payee: str, cents: Annotated[int, Field(gt=0)]) -> Receipt:
        """Pay someone."""
        if payee == "nobody":
            # ToolError says that nothing was done. Any other exception leaves the outcome unknown.
            raise ToolError("The payee has no account.")
        print("paying now", flush=True)
        with ledger.open("a", encoding="utf-8") as file:
            file.write(f"{cents} to {payee}\n")
        return {"payee": payee, "cents": cents}

    return server


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "ledger", type=Path, help="the file that payments are written to"
    )
    parser.add_argument("--port", type=int)
    args = parser.parse_args()
    if args.port:
        bank(args.ledger).run("streamable-http", port=args.port)
    else:
        bank(args.ledger).run("stdio")


if __name__ == "__main__":
    main()
