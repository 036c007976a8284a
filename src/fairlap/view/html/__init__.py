"""Draws a document as one offline page: `page` has the frame, `blocks` the content and `svg` the charts."""
