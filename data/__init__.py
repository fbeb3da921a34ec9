"""The bundled demo project, installed as `bias_assets_data`."""
