from ._connector_contract import ChatService as ChatService, ConnectorContract as ConnectorContract
from ._fake_connector import FakeConnector as FakeConnector
from ._model import ScriptedModel as ScriptedModel, tool_call as tool_call
from ._runtime import isolated_runtime as isolated_runtime
from ._storage import StorageContract as StorageContract
from ._waiting import wait_until as wait_until
