import ucreg

project = "ucreg"
release = ucreg.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["_build", "jupyter_execute"]
default_role = "py:obj"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_timeout = 300
nb_execution_raise_on_error = True
nb_execution_in_temp = True
nb_execution_show_tb = True

autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False

html_title = "ucreg"
html_show_copyright = False
html_theme_options = {
    "page_width": "1200px",
    "sidebar_width": "230px",
    "body_max_width": "none",
    "code_font_size": "0.8em",
}
html_static_path = ["_static"]
