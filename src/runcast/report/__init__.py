"""HTML pages that need nothing but a browser: templates, and charts as inline SVG."""
