"""The settings of `scr:HOST:PORT`."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from spadework.tasks.driving.sim.race import RaceSettings

LOOPBACK, PORT = "127.0.0.1", 3001


class ScrSettings(RaceSettings):
    id: str = Field(f"{LOOPBACK}:{PORT}", description="HOST:PORT; TORCS gives car i the port 3001 + i")
    timeout: float = Field(1, gt=0, le=3600, description="seconds of silence before a datagram is sent again")
    retries: int = Field(11, ge=0, le=10_000, description="such silences in a row before giving up")
    track_length: float | None = Field(None, ge=100, le=1e6, description="m; the protocol does not tell it")

    @field_validator("id")
    @classmethod
    def _an_address(cls, value: str) -> str:
        port = value.rpartition(":")[2]
        if not (port.isascii() and port.isdigit() and len(port) < 6 and 0 < int(port) < 2**16):
            raise ValueError(f"must be HOST:PORT, as in scr:{LOOPBACK}:{PORT}")
        return value

    @model_validator(mode="after")
    def _length_known(self) -> Self:
        if self.rewards.lap_share and not self.track_length:
            raise ValueError("rewards.lap_share needs track_length")
        return self

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.id.rpartition(":")
        return host.strip("[]") or LOOPBACK, int(port)
