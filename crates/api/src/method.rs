//! The method table. Dispatch, the client's types and the OpenRPC schema all come from it.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::*;

/// A method, named by the type of its parameters.
pub trait Method: Serialize + DeserializeOwned + JsonSchema {
    const NAME: &str;
    /// Whether a second call does no harm, so that it may be cut short and tried again.
    const REPEATABLE: bool;
    type Output: Serialize + DeserializeOwned + JsonSchema;
}

/// How a server answers one method.
pub trait Serve<M: Method> {
    fn serve(&self, params: M) -> impl Future<Output = Result<M::Output>>;
}

macro_rules! methods {
    (@repeatable once) => { false };
    (@repeatable repeatable) => { true };
    ($($name:literal $repeat:ident $params:ident -> $output:ty;)+) => {
        $(impl Method for $params {
            const NAME: &str = $name;
            const REPEATABLE: bool = methods!(@repeatable $repeat);
            type Output = $output;
        })+

        /// A call of any method.
        #[derive(Debug)]
        pub enum Request {
            $($params(Box<$params>),)+
        }

        impl Request {
            pub const NAMES: &[&str] = &[$($name),+];

            pub fn parse(method: &str, params: &str) -> Result<Self> {
                match method {
                    $($name => serde_json::from_str(params).map(Self::$params),)+
                    _ => {
                        let unknown = format!("there is no method `{}`", Inert::line(method));
                        return Err(Error::new(ErrorKind::UnknownMethod, unknown).hint("`errand schema` lists them"));
                    }
                }
                .map_err(|cause| Error::invalid(format!("bad parameters for {method}: {cause}")))
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$params(_) => $name,)+
                }
            }

            pub fn is_repeatable(&self) -> bool {
                match self {
                    $(Self::$params(_) => $params::REPEATABLE,)+
                }
            }

            pub async fn dispatch(self, server: &(impl Sized $(+ Serve<$params>)+)) -> Result<Box<RawValue>> {
                match self {
                    // Boxed, so that a call that waits holds only its own method's state.
                    $(Self::$params(params) => to_raw_value(&Box::pin(server.serve(*params)).await?),)+
                }
                .context("cannot encode the reply")
            }
        }

        fn describe_all(generator: &mut SchemaGenerator) -> Vec<Value> {
            vec![$(describe::<$params>(generator)),+]
        }
    };
}

methods! {
    "server.status"      repeatable ServerStatus -> ServerInfo;
    "server.restart"     once       Restart -> ServerInfo;
    "server.stop"        once       Stop -> ServerInfo;
    "server.examine"     repeatable Examine -> Vec<Finding>;
    "server.overview"    repeatable GetOverview -> Overview;
    "grant.assume"       repeatable Assume -> Granted;
    "token.add"          once       AddToken -> NewToken;
    "token.list"         repeatable ListTokens -> Vec<Granted>;
    "token.remove"       once       RemoveToken -> Done;
    "terminal.run"       once       Run -> Terminal;
    "terminal.exec"      once       Exec -> Terminal;
    "terminal.list"      repeatable List -> Vec<Terminal>;
    "terminal.get"       repeatable Get -> Terminal;
    "terminal.read"      repeatable Read -> Reading;
    "terminal.send"      once       Submit -> Terminal;
    "terminal.keys"      once       Keys -> Done;
    "terminal.interrupt" once       Interrupt -> Done;
    "terminal.resize"    repeatable Resize -> Terminal;
    "terminal.attach"    repeatable Attach -> Parting;
    "terminal.report"    repeatable SetReport -> Done;
    "terminal.wait"      repeatable Wait -> Waited;
    "terminal.label"     repeatable Label -> Terminal;
    "terminal.rename"    once       Rename -> Terminal;
    "terminal.kill"      once       Kill -> Terminal;
    "terminal.remove"    once       Remove -> Done;
    "agent.list"         repeatable ListAgents -> Offer;
    "task.start"         once       StartTask -> Terminal;
    "task.hook"          repeatable Hook -> Done;
    "task.answer"        once       Answer -> Terminal;
    "task.result"        repeatable GetReceipt -> Receipt;
    "task.diff"          repeatable Diff -> Patch;
    "task.apply"         once       Apply -> Applied;
    "task.log"           repeatable ReadLog -> Page<Remark>;
    "task.search"        repeatable Search -> Page<Hit>;
    "task.stats"         repeatable Stats -> Page<Totals>;
    "approval.list"      repeatable ListApprovals -> Vec<Approval>;
    "approval.wait"      repeatable AwaitApproval -> Approval;
    "approval.decide"    once       Decide -> Approval;
    "events.read"        repeatable ReadEvents -> Events;
    "file.stat"          repeatable StatFile -> FileInfo;
    "file.list"          repeatable ListFiles -> Vec<FileInfo>;
    "file.read"          repeatable ReadFile -> Chunk;
    "file.write"         once       WriteFile -> Done;
    "stream.open"        once       OpenStream -> Stream;
    "stream.read"        once       ReadStream -> Chunk;
    "stream.write"       once       WriteStream -> Done;
}

wire! {
    /// The call succeeded, and has nothing to tell.
    pub struct Done {}
}

fn describe<M: Method>(generator: &mut SchemaGenerator) -> Value {
    let schema = M::json_schema(generator).to_value();
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let params: Vec<Value> = (schema["properties"].as_object().into_iter().flatten())
        .map(|(name, schema)| json!({ "name": name, "required": is_required(name), "schema": schema }))
        .collect();
    json!({
        "name": M::NAME,
        "description": schema["description"],
        "paramStructure": "by-name",
        "params": params,
        "result": { "name": "result", "schema": generator.subschema_for::<M::Output>() },
        "x-repeatable": M::REPEATABLE,
    })
}

/// The whole API as an OpenRPC document.
pub fn open_rpc() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let methods = describe_all(&mut generator);
    json!({
        "openrpc": "1.3.2",
        "info": { "title": "Errand", "version": VERSION },
        "methods": methods,
        "components": { "schemas": generator.take_definitions(true) },
    })
}
