from streamlit.proto.WidgetStates_pb2 import WidgetStates


def notices(app):
    return "".join(element.proto.body for element in app.get("html") if "notice" in element.proto.body[:20])


def url(app):
    return {key: text if isinstance(text, str) else text[0] for key, text in app.query_params.items()}


def test_a_late_request_with_the_old_url_undoes_nothing(visit):
    app = visit("train", buffer_size="100")
    app.text_input(key="train-buffer_size").set_value("150").run()
    app.query_params["buffer_size"] = "100"
    assert app.run().text_input(key="train-buffer_size").value == "150"
    assert url(app) == {"buffer_size": "150"}


def test_a_late_request_with_a_widgets_old_value_is_no_choice(visit):
    app = visit("course", lesson="replay", step="1", buffer="200")
    late = WidgetStates()
    late.CopyFrom(app._tree.get_widget_states())
    app.button(key="next").click().run()
    for _ in range(2):
        app._run(late)
        assert url(app) == {"lesson": "replay", "step": "2"}


def test_the_url_holds_what_is_on_show_and_the_session_the_rest(visit):
    app = visit("methods", method="ewc")
    app.segmented_control(key="methods-view").set_value("table").run()
    assert url(app) == {"view": "table"}
    app.segmented_control(key="methods-view").set_value("one").run()
    assert url(app) == {"method": "ewc", "view": "one"}


def test_what_a_link_holds_in_vain_is_named(visit):
    app = visit("train", bufer_size="100", scenario="<b>", epochs="2")
    assert "bufer_size=100, scenario=&lt;b&gt;." in notices(app)
    assert url(app) == {"epochs": "2"}
