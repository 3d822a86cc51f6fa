//! The tool table. A tool is a struct of arguments, whose comments are what the model reads, and one function.
//!
//! Every word here is in the caller's context for a whole conversation, so the default list keeps within 10 KiB.

mod files;
mod history;
mod overview;
mod records;
mod results;
mod schema;
mod tasks;
mod terminals;
mod waiting;

use std::pin::Pin;

use errand_api::{Error, Result};
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::call::Call;

trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    fn run(self, call: &mut Call) -> impl Future<Output = Result<Value>> + Send;
}

macro_rules! arguments {
    ($($item:item)+) => {$(
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "kebab-case")]
        $item
    )+};
}
use arguments;

/// What a grant has, which decides the tools that are shown. The server checks each call by itself.
#[derive(Clone, Copy)]
pub struct Powers {
    pub work: bool,
    pub write: bool,
    pub apply: bool,
    pub approve: bool,
}

enum Needs {
    Nothing,
    Work,
    Write,
    Apply,
    Approve,
}

enum Effect {
    Reads,
    /// Changes only errand's own records.
    Notes,
    /// Runs an agent, which changes only its own clone, and reaches its model.
    Delegates,
    /// Can change or lose the user's files or work.
    Alters,
    /// Lets a program do that, and reach the network.
    Runs,
}

type Running = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;

pub struct Entry {
    pub name: &'static str,
    needs: Needs,
    effect: Effect,
    schema: fn(&mut SchemaGenerator) -> Schema,
    start: fn(JsonObject, Call) -> Running,
}

const TOOLS: &[Entry] = {
    use {Effect::*, Needs::*};
    &[
        entry::<tasks::Delegate>("delegate", Work, Delegates),
        entry::<tasks::FollowUp>("follow_up", Work, Delegates),
        entry::<waiting::WaitFor>("wait", Work, Reads),
        entry::<tasks::StopTurn>("interrupt", Work, Notes),
        entry::<records::Close>("close", Work, Alters),
        entry::<records::ListAll>("list", Work, Reads),
        entry::<results::GetResult>("result", Work, Reads),
        entry::<results::GetDiff>("diff", Work, Reads),
        entry::<history::Log>("log", Work, Reads),
        entry::<history::Find>("search", Work, Reads),
        entry::<history::Used>("usage", Work, Reads),
        entry::<records::Relabel>("label", Work, Notes),
        entry::<terminals::Start>("terminal_run", Work, Runs),
        entry::<terminals::Look>("terminal_read", Work, Reads),
        entry::<terminals::Type>("terminal_send", Work, Runs),
        entry::<files::Inspect>("file", Work, Reads),
        entry::<overview::Offer>("agents", Work, Reads),
        entry::<overview::Standing>("status", Nothing, Reads),
        entry::<overview::Pending>("approvals", Nothing, Reads),
        entry::<files::Store>("write_file", Write, Alters),
        entry::<results::Merge>("apply", Apply, Alters),
        entry::<overview::Rule>("decide", Approve, Runs),
    ]
};

const fn entry<T: Tool>(name: &'static str, needs: Needs, effect: Effect) -> Entry {
    Entry { name, needs, effect, schema: T::json_schema, start: start::<T> }
}

fn start<T: Tool>(mut arguments: JsonObject, mut call: Call) -> Running {
    // Some clients send `null` for each argument that the model left out.
    arguments.retain(|_, value| !value.is_null());
    Box::pin(async move {
        let tool: T = serde_path_to_error::deserialize(Value::Object(arguments))
            .map_err(|cause| Error::invalid(format!("bad arguments: {cause}")))?;
        tool.run(&mut call).await
    })
}

pub fn offered(powers: Powers) -> impl Iterator<Item = &'static Entry> {
    TOOLS.iter().filter(move |tool| match tool.needs {
        Needs::Nothing => true,
        Needs::Work => powers.work,
        Needs::Write => powers.write,
        Needs::Apply => powers.apply,
        Needs::Approve => powers.approve,
    })
}

impl Entry {
    pub fn describe(&self) -> rmcp::model::Tool {
        let (description, input) = schema::plain(self.schema);
        let hints = ToolAnnotations::new();
        let hints = match self.effect {
            Effect::Reads => hints.read_only(true).open_world(false),
            Effect::Notes => hints.read_only(false).destructive(false).open_world(false),
            Effect::Delegates => hints.read_only(false).destructive(false),
            Effect::Alters => hints.read_only(false).destructive(true).open_world(false),
            Effect::Runs => hints.read_only(false).destructive(true),
        };
        rmcp::model::Tool::new(self.name, description, input).with_annotations(hints)
    }

    pub fn call(&self, arguments: JsonObject, call: Call) -> Running {
        (self.start)(arguments, call)
    }
}
