//! A tool's content as rmcp's, in the forms that the client's revision has.

use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, MetaObject};
use toolbay::{Content, ToolResult};

use crate::protocol::revision::Revision;

pub(crate) fn to_response(result: ToolResult, revision: Revision) -> Result<CallToolResponse, ErrorData> {
    let blocks = result.content.into_iter().map(|content| to_block(content, revision)).collect::<Result<_, _>>()?;
    let mut response = CallToolResult::success(blocks);
    response.is_error = Some(result.is_error);
    response.structured_content = result.structured_content;
    response.meta = result.meta.map(|meta| MetaObject(*meta));
    Ok(CallToolResponse::Complete(response))
}

pub(crate) fn to_block(content: Content, revision: Revision) -> Result<ContentBlock, ErrorData> {
    match content {
        Content::Text { text, extra: None, .. } => Ok(ContentBlock::text(text)),
        Content::Image { data, mime_type, extra: None, .. } => Ok(ContentBlock::image(data, mime_type)),
        Content::Audio { .. } if !revision.has_audio() => {
            Ok(ContentBlock::text(format!("{} was left out: this revision of MCP has no audio.", content.to_text())))
        }
        Content::ResourceLink { .. } if !revision.has_resource_links() => Ok(ContentBlock::text(content.to_text())),
        // Toolbay's content has the same JSON as MCP's.
        other => {
            let mut json = serde_json::to_value(other).unwrap_or_default();
            // A hint that MCP does not know must not cost the client the block.
            if serde_json::from_value::<rmcp::model::Annotations>(json["annotations"].clone()).is_err() {
                json["annotations"].take();
            }
            serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
        }
    }
}
